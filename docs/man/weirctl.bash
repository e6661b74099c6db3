# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Completes weirctl's commands, with the names that the running weir knows.

_weirctl() {
	local word=$2 previous=$3 line='' name=default candidate i
	local -a words

	# Unlike COMP_WORDS, this keeps --name=x and nats://host in one piece.
	read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
	[[ ${COMP_LINE:COMP_POINT-1:1} == [[:blank:]] ]] || unset 'words[-1]'
	for ((i = 1; i < ${#words[@]}; i++)); do
		case ${words[i]} in
		--name) name=${words[++i]-} ;;
		--name=*) name=${words[i]#*=} ;;
		--json | --fleet*=*) ;;
		--fleet*) ((i++)) ;;
		*) line+="${words[i]} " ;;
		esac
	done

	COMPREPLY=()
	if [[ $previous == --fleet-* || $line =~ ^(load|save)\ $ ]]; then
		compopt -o default
	elif [[ $previous == --name ]]; then
		for candidate in "${WEIR_RUN_DIR:-/run/weir}/$word"*.sock; do
			[[ -S $candidate ]] && COMPREPLY+=("$(basename "$candidate" .sock)")
		done
	elif [[ $word == -* && -z $line ]]; then
		mapfile -t COMPREPLY < <(compgen -W "$("$1" --help | grep -oE -- '^ .{1,20}' |
			grep -oE -- '--[a-z-]+')" -- "$word")
	elif [[ $previous != --fleet ]]; then
		# Names are users' text, so they are quoted and never go through compgen.
		while read -r candidate; do
			printf -v candidate %q "$candidate"
			COMPREPLY+=("$candidate")
		done < <("$1" --name "$name" --complete "$line$word" 2>/dev/null)
	fi
}

complete -F _weirctl weirctl
