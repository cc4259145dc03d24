-- For Orthanc: forward each radiograph to the modality called `node`.
function OnStoredInstance(instance, tags, metadata, origin)
  if tags['Modality'] == 'CR' or tags['Modality'] == 'DX' then
    RestApiPost('/modalities/node/store', DumpJson({Resources = {instance}, Synchronous = false}, true))
  end
end
