"""How far something that was not measured could move an estimate."""
