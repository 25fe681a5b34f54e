"""HTTP on real sockets: uvicorn's protocol below, and engines, sessions and the control API above it."""
