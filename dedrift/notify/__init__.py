"""What a notification says, and the channels that carry it."""
