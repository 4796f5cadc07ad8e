"""What `/metrics` tells Prometheus. No label comes from a client."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

DELAYS_S = (0.25, 0.5, 0.75, 1, 1.3, 1.6, 2, 3, 5, 10, 30)


class Metrics:
    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        self.commit_delay_s = Histogram(
            "streamdef_commit_delay_seconds",
            "From a live word's end to its commit.",
            buckets=DELAYS_S,
            registry=own,
        )
        self.verdict_delay_s = Histogram(
            "streamdef_verdict_delay_seconds",
            "From a live utterance's end to its verdict.",
            buckets=DELAYS_S,
            registry=own,
        )
        self.request_s = Histogram(
            "streamdef_request_seconds",
            "From the end of a recording's arrival to its transcript.",
            ["protocol"],
            buckets=(*DELAYS_S, 100, 300, 1000),
            registry=own,
        )
        self.batch_streams = Histogram(
            "streamdef_batch_streams",
            "Streams in one step of the encoder.",
            buckets=(1, 2, 4, 8, 16, 64),
            registry=own,
        )
        self.busy_s = Counter(
            "streamdef_busy_seconds", "Time spent recognising. Its rate is the load.", registry=own
        )
        self.audio_s = Counter(
            "streamdef_audio_seconds", "Audio that has been read.", ["protocol"], registry=own
        )
        self.utterances = Counter(
            "streamdef_utterances", "Utterances by their verdict.", ["protocol", "verdict"], registry=own
        )
        self.refusals = Counter(
            "streamdef_refusals", "Requests that were refused or failed.", ["code"], registry=own
        )
        self.open_streams = Gauge("streamdef_open_streams", "Streams, with speech or without.", registry=own)
        self.busy_streams = Gauge(
            "streamdef_busy_streams", "Streams that count against the capacity.", registry=own
        )
        self.most_streams = Gauge("streamdef_max_streams", "That capacity.", registry=own)
        self.files = Gauge("streamdef_files", "Files that are being received or read.", registry=own)
        self.backlog_s = Gauge(
            "streamdef_backlog_seconds", "How far behind the latest stream is.", registry=own
        )
