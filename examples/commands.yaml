# streamdef commands check examples/commands.yaml
language: en
intents:
  Lights:
    data:
      - sentences:
          - "(turn|switch) {state} the {room} light[s]"
          - "(turn|switch) the {room} light[s] {state}"
  SetHeating:
    data:
      - sentences: ["set the heating to {degrees} [degrees]"]
  Lock:
    data:
      - sentences: ["lock the [front] door"]
  Unlock:
    data:
      - sentences: ["unlock the [front] door"]
        metadata:
          confirm: true
lists:
  state:
    values: ["on", "off"]
  room:
    values: [kitchen, bedroom, hall]
  degrees:
    range: {from: 10, to: 30}
skip_words: [please]
