"""What turns the networks' outputs into verdicts, and how it is fitted. Needs no torch."""
