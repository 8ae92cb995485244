"""Pictures, timings and checks for lesson 5."""
