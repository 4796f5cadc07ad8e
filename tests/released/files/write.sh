#!/usr/bin/env bash
# How this folder was written, by the streamdef of commit 2db7c56. Every voice is espeak-ng's.
set -euo pipefail
cd "$(dirname "$0")"
work=$(mktemp -d)
voices=(m1 m2 m3 m4 f1 f2 f3 f4)
say() { espeak-ng -v "en-us+$1" -s 140 --stdout "$2" | sox -R - -r 16000 "$3" gain -6 pad 0.3 0.3; }

say m3 "five five five one two one two" number.flac
say f2 "five five five one two one two" stranger.flac
say m3 "good morning" morning.flac
for voice in "${voices[@]}"; do
  for text in "0 1 2 3 4 5 6 7 8 9 oh" "9 7 5 3 1 oh 8 6 4 2 0" "oh 4 9 2 7 0 5 1 8 3 6"; do
    say "$voice" "$text" "$work/$voice-${text// /}.wav"
    echo "{\"audio_filepath\": \"$voice-${text// /}.wav\", \"text\": \"$text\", \"speaker\": \"$voice\"}"
  done
done >"$work/spoken.jsonl"

streamdef digits train "$work/spoken.jsonl" --out digits.safetensors
streamdef speaker train "$work/spoken.jsonl" --out background.safetensors
streamdef speaker enroll "$work"/m3-*.wav --out shipped-background.profile
streamdef speaker enroll "$work"/m3-*.wav --out own-background.profile --background background.safetensors
streamdef attack morning.flac --target "go" --steps 3 --out attacks
streamdef bench grid.toml --out run
rm run/report.html

# By the streamdef of commit 01f2edf, which has commands.
cat >commands.yaml <<END
language: en
intents:
  Unlock:
    data:
      - sentences: ["one two"]
        metadata:
          pin: $(echo 3452 | streamdef commands pin)
END
