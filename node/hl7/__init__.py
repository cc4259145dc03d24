"""HL7 v2 over MLLP: radiologists' reports come in this way."""
