/* SPDX-License-Identifier: BSD-3-Clause */
/* The handlers that the table of commands names, by the file that has them. */
#pragma once

#include "cli/command.h"

/* cli/edit.c */
weir_edit_fn weir_edit_add_stage;
weir_edit_fn weir_edit_set_stage;
weir_edit_fn weir_edit_delete_stage;
weir_edit_fn weir_edit_delete_and_reconnect;
weir_edit_fn weir_edit_connect;
weir_edit_fn weir_edit_disconnect;
weir_edit_fn weir_edit_set_protect;
weir_edit_fn weir_edit_set_balancer, weir_edit_set_parser;

/* cli/edit_placement.c */
weir_edit_fn weir_edit_colocate;
weir_edit_fn weir_edit_isolate;
weir_edit_fn weir_edit_clear_rules;
weir_edit_fn weir_edit_tag;
weir_edit_fn weir_edit_clear_tags;
weir_edit_fn weir_edit_set_lcore;
weir_edit_fn weir_edit_parallel;
weir_edit_fn weir_edit_clear_parallel;

/* bpf/map_commands.c */
weir_maps_fn weir_maps_set_shed;
weir_maps_fn weir_maps_show_shed;
weir_maps_fn weir_maps_set_metric;
weir_maps_fn weir_maps_set_range;
weir_maps_fn weir_maps_show_workers;

/* dpdk_app/commands/cmd_control.c */
weir_app_fn weir_cmd_start;
weir_app_fn weir_cmd_stop;
weir_app_fn weir_cmd_load;
weir_app_fn weir_cmd_save;
weir_app_fn weir_cmd_help;
weir_app_fn weir_cmd_quit;

/* dpdk_app/commands/cmd_classes.c */
weir_app_fn weir_cmd_class_add;
weir_app_fn weir_cmd_set_class;
weir_app_fn weir_cmd_class_del;
weir_app_fn weir_cmd_show_class;

/* dpdk_app/commands/cmd_lists.c */
weir_app_fn weir_cmd_list_add;
weir_app_fn weir_cmd_list_del;
weir_app_fn weir_cmd_list_load;
weir_app_fn weir_cmd_show_list;

/* dpdk_app/commands/cmd_ports.c */
weir_app_fn weir_cmd_show_port_info;
weir_app_fn weir_cmd_show_port_summary;
weir_app_fn weir_cmd_show_port_stats;
weir_app_fn weir_cmd_show_port_xstats;
weir_app_fn weir_cmd_clear_port_stats;
weir_app_fn weir_cmd_set_promisc;
weir_app_fn weir_cmd_set_flow_ctrl;

/* dpdk_app/commands/cmd_shed.c */
weir_app_fn weir_cmd_set_shed;
weir_app_fn weir_cmd_set_shed_auto;
weir_dry_run_fn weir_dry_run_set_shed_auto;

/* dpdk_app/commands/cmd_show.c */
weir_app_fn weir_cmd_show_stats;
weir_app_fn weir_cmd_clear_stats;
weir_app_fn weir_cmd_show_flows;
weir_app_fn weir_cmd_show_floods;
weir_app_fn weir_cmd_show_config;
weir_app_fn weir_cmd_show_placement;
weir_app_fn weir_cmd_show_graph;

/* bpf/weirctl/run.c */
weirctl_tool_fn weirctl_load;
weirctl_tool_fn weirctl_save;
weirctl_tool_fn weirctl_help;
weirctl_tool_fn weirctl_join;

/* bpf/weirctl/, in top.c, capture.c, report.c, doctor.c, libreqos.c and bypass.c */
weirctl_tool_fn weirctl_top;
weirctl_tool_fn weirctl_capture;
weirctl_tool_fn weirctl_report;
weirctl_tool_fn weirctl_doctor;
weirctl_tool_fn weirctl_import_libreqos;
weirctl_tool_fn weirctl_bypass;
weirctl_tool_fn weirctl_detach;

/* bpf/weirctl/fleet/commands.c */
weir_fleet_fn fleet_set_shed;
weir_fleet_fn fleet_refuse_auto;
weir_fleet_fn fleet_show_shed;
weir_fleet_fn fleet_set_metric;
weir_fleet_fn fleet_set_range;
weir_fleet_fn fleet_show_workers;
weir_fleet_fn fleet_show_fleet;

/* bpf/weirctl/fleet/lists.c */
weir_fleet_fn fleet_list_add;
weir_fleet_fn fleet_list_del;
weir_fleet_fn fleet_refuse_list_load;
