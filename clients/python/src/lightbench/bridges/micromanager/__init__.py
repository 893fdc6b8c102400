"""The devices of a Micro-Manager configuration, through pymmcore."""
