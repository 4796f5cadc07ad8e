"""Secret views of the audio, and the detector that checks one view against others."""
