"""Other projects' drivers as Lightbench devices. Each module needs only its own library, which you install."""
