"""Run the networks on pictures, in the fastest form that this machine allows."""
