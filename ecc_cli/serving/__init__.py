"""What the two HTTP servers share: who may use them, and running them."""
