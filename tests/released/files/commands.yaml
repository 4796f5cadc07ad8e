language: en
intents:
  Unlock:
    data:
      - sentences: ["one two"]
        metadata:
          pin: pin1-4-2cf1b57c7664c8fd3a69f0168063506b-dfa0e4f8ec41365afda11c236cb166dda59d7dc75e8feabcc9b9e42f1b475cda
