"""What `ecc session-inspect` reports: snapshots of sessions from any source, and the health of skills."""
