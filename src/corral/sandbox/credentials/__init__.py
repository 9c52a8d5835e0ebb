"""Hidden secrets that a policy shows to the programs that need them."""
