"""The verbs that ask an LLM. A mock answers, so the rows show our overhead and concurrency."""

import threading
import time

from llm_servers import ScriptedServer
from measure import verb

REPLY_S = 0.02
MOCK = f"mock LLM that takes {1000 * REPLY_S:.0f} ms a reply"


def run(inputs):
    with ScriptedServer() as server:
        server.respond = _respond
        threading.Thread(target=server.serve_forever, daemon=True).start()
        options = {"llm": "mock", "base_url": server.url, "filter": "paper"}
        options["output"] = inputs.folder / "asked.jsonl"
        for clips in inputs.sizes(100):
            corpus = inputs.corpus(clips)
            verb(f"`paraphrase`, {MOCK}", f"{clips} clips", "paraphrase", corpus, **options)
        for lines in inputs.sizes(32):
            files, options = inputs.score_files(lines), {"judge": "mock", "base_url": server.url}
            verb(f"`score --judge`, {MOCK}", f"{lines} lines", "score", *files, **options)
        server.shutdown()


def _respond(data):
    time.sleep(REPLY_S)
    if "sentence" in data:
        return {"paraphrases": [f"{word}, {data['sentence']}" for word in ("Well", "So", "Now")]}
    return {"fidelity": 5, "language_quality": 5}
