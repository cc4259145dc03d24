"""The encrypted store: tables, spool and vector search. Knows no DICOM and no model."""

import sys

import sqlcipher3

# sqlite-utils catches the exception classes of the driver that it finds under this name.
sys.modules.setdefault("pysqlite3", sqlcipher3)
sys.modules.setdefault("pysqlite3.dbapi2", sqlcipher3.dbapi2)
