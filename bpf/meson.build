# The map library, the XDP program and weirctl.
