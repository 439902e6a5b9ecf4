"""The compiled pieces that principals, agents and the simulator share."""
