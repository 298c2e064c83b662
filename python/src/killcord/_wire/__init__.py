"""How this process reaches the nearest killcord."""
