"""What a layer's filters respond to, and how much each matters."""
