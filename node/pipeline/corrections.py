"""Ask the PACS whether a film has been corrected, since it seldom tells us."""

from node.dicom.net import queries
from node.dicom.net.archive import Archive
from node.domain.film import Header
from node.records.admission import refile, withdraw
from node.records.records import Records
from storage.images import Image

# In DICOM's JSON model: name, ID, issuer, the issuer's qualifiers, birth date and sex.
PATIENT_TAGS = "00100010", "00100020", "00100021", "00100024", "00100030", "00100040"


def follow_corrections(records: Records, archive: Archive, image: Image) -> bool:
    """Bring one film into line with the PACS. Returns whether anything changed."""
    header = Header.model_validate_json(image.header or "")
    owners = queries.owners_of(archive, header.study_instance_uid)
    if len({owner.patient_id for owner in owners}) == 1 and owners[0].patient_id not in ("", header.patient_id):
        # The study is someone else's now. Its film may have gone with it, or to yet another study.
        if not image.archived or queries.holds(archive, header):
            refile(records, image, _under(owners[0], header))
            return True
    elif not image.archived or queries.holds(archive, header):
        return False
    withdraw(records, image, "the PACS no longer holds it")
    return True


def _under(owner: Header, film: Header) -> Header:
    filing = {tag: value for tag, value in film.filing.items() if tag not in PATIENT_TAGS}
    filing |= {tag: value for tag, value in owner.filing.items() if tag in PATIENT_TAGS}
    patient = owner.model_dump(include={"patient_id", "issuer", "birth_date", "sex", "age"})
    return film.model_copy(update=patient | {"filing": filing})
