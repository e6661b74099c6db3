# Programs that the system tests run beside weir.
