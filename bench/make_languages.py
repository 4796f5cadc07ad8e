"""Synthesise sentences in six languages with eSpeak NG, into a folder for each, with its manifest."""

import json
import subprocess
import sys
from pathlib import Path

SENTENCES = {
    "de": [
        "Guten Morgen, wie geht es Ihnen heute?",
        "Bitte schicken Sie mir den Bericht bis morgen Abend.",
        "Der Zug nach Berlin fährt heute von einem anderen Gleis ab.",
        "Wir haben die Besprechung auf die nächste Woche verschoben.",
    ],
    "es": [
        "Buenos días, quiero reservar una mesa para esta noche.",
        "El tren para Madrid sale dentro de unos minutos.",
        "Por favor, envíame el informe antes del viernes.",
        "Mi hermana trabaja en un hospital cerca de la estación.",
    ],
    "fr": [
        "Bonjour, je voudrais réserver une table pour ce soir.",
        "Le train pour Paris partira dans quelques minutes.",
        "Nous avons déplacé la réunion à la semaine prochaine.",
        "Ma sœur travaille dans un hôpital près de la gare.",
    ],
    "it": [
        "Buongiorno, vorrei prenotare un tavolo per questa sera.",
        "Il treno per Roma parte tra pochi minuti.",
        "Abbiamo spostato la riunione alla prossima settimana.",
        "Mia sorella lavora in un ospedale vicino alla stazione.",
    ],
    "pl": [
        "Dzień dobry, chciałbym zarezerwować stolik na wieczór.",
        "Pociąg do Warszawy odjeżdża za kilka minut.",
        "Przenieśliśmy spotkanie na przyszły tydzień.",
        "Moja siostra pracuje w szpitalu niedaleko dworca.",
    ],
    "ru": [
        "Добрый день, я хочу заказать столик на вечер.",
        "Поезд на Москву отправляется через несколько минут.",
        "Мы перенесли встречу на следующую неделю.",
        "Моя сестра работает в больнице рядом с вокзалом.",  # noqa: RUF001
    ],
}


def synthesise(language: str, text: str, path: Path) -> None:
    subprocess.run(["espeak-ng", "-v", language, "-s", "150", "-w", path, text], check=True)


def main(out: Path) -> None:
    for language, texts in SENTENCES.items():
        (folder := out / language).mkdir(parents=True, exist_ok=True)
        rows = [
            {"audio_filepath": f"{n}.wav", "text": text, "language": language} for n, text in enumerate(texts)
        ]
        for row in rows:
            synthesise(language, row["text"], folder / row["audio_filepath"])
        (folder / "manifest.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
