"""The virtual machine: state, interpreter and translator."""
