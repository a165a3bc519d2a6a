"""What conversations used: tokens, their cost, and skills."""
