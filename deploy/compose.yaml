# A PACS, a viewer and the node, to try on one machine:
#   ORTHANC_PASSWORD=choose-one docker compose -f deploy/compose.yaml up --build
name: priorcheck

services:
  pacs:
    image: orthancteam/orthanc:25.12.3
    restart: unless-stopped
    ports:
      - 127.0.0.1:8042:8042
      - 127.0.0.1:4242:4242
    environment:
      DICOM_WEB_PLUGIN_ENABLED: "true"
      OHIF_PLUGIN_ENABLED: "true"
      ORTHANC_JSON: |
        {
          "DicomAet": "PACS",
          "DicomModalities": {"node": ["PRIORCHECK", "node", 11112]},
          "DefaultEncoding": "Utf8",
          "LuaScripts": ["/scripts/forward.lua"],
          "OHIF": {"DataSource": "dicom-web"},
          "AuthenticationEnabled": true,
          "RegisteredUsers": {"admin": "${ORTHANC_PASSWORD:?set ORTHANC_PASSWORD}"}
        }
    volumes:
      - ./forward.lua:/scripts/forward.lua:ro
      - archive:/var/lib/orthanc/db

  node:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      target: cpu
    restart: unless-stopped
    stop_grace_period: 30s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ports:
      - 127.0.0.1:8112:8112
    environment:
      PRIORCHECK_PACS__HOST: pacs
      PRIORCHECK_PACS__PORT: "4242"
      PRIORCHECK_PACS__AE_TITLE: PACS
      # The port is published on loopback only, but its callers arrive from Docker's own networks.
      PRIORCHECK_WEB__PROXIES: '["172.16.0.0/12", "192.168.0.0/16"]'
    volumes:
      - data:/data
      - keys:/keys

volumes:
  archive:
  data:
  keys:
