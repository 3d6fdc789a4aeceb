"""The Gradio page."""

import asyncio
from collections.abc import AsyncIterator

import gradio as gr
from fastapi import FastAPI

from signloom.app import views
from signloom.app.api import NO_TELEMETRY, REFUSED
from signloom.app.desk import PLACES, Desk
from signloom.app.reader import Answer, Options, Reader
from signloom.errors import SignloomError
from signloom.models.folder import Provenance

_HEADING = """<h1>signloom</h1>
<p>This model knows only the signing and the subjects that it was trained on, can be fluent and
wrong, and does not replace an interpreter.</p>"""
# In place of a path, our upload route gives the browser a ticket. Only that is sent back.
_HAND_IN = "clip => [clip.path, null]"


def mount_page(app: FastAPI, desk: Desk, reader: Reader, provenance: Provenance) -> None:
    """Each switch is stated, as Gradio would otherwise take it from the environment."""
    page = _lay_out(desk, reader, provenance)
    # The desk is the real queue. Gradio's must have room to tell others that it is full.
    page.queue(max_size=2 * PLACES, default_concurrency_limit=2 * PLACES)
    page.state_session_capacity = 1  # Gradio remembers each session's outputs.
    # By default Gradio polls a thousand times a second, at a twentieth of a core.
    page._queue.sleep_when_free = page._queue.progress_update_sleep_when_free = 0.05
    gr.mount_gradio_app(
        app,
        page,
        "/",
        server_name="127.0.0.1",
        root_path="",
        theme=gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
        css=views.style(),
        footer_links=[],
        run_history=False,
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
        pwa=False,
        app_kwargs=dict(NO_TELEMETRY),
    )


def _lay_out(desk: Desk, reader: Reader, provenance: Provenance) -> gr.Blocks:
    async def answer(ticket: str, *values: object) -> AsyncIterator[list[str]]:
        fields = dict(zip(options, values, strict=True))
        async for parts in _stages(desk, reader, ticket, fields):
            yield parts

    with gr.Blocks(title="signloom", analytics_enabled=False) as page:
        gr.HTML(_HEADING)
        with gr.Row():
            with gr.Column(scale=2):
                chooser = gr.UploadButton("Upload a video or a pose file", variant="primary")
                camera = gr.Video(
                    label="Or record a clip", sources="webcam", include_audio=False, height=280
                )
                with gr.Accordion("Options for the next clip", open=False):
                    options: dict[str, gr.Textbox | gr.Checkbox] = {
                        "cut": gr.Checkbox(label="Cut at every pause, even in a short clip"),
                        "crop": gr.Textbox(label="Crop", info="X,Y,WIDTH,HEIGHT in pixels"),
                        "layout": gr.Textbox(
                            label="Layout", info="Of an .npy file, such as holistic-543"
                        ),
                        "fps": gr.Textbox(label="Frames a second", info="Of an .npy file"),
                    }
                gr.HTML(views.about(provenance), elem_id="about")
            with gr.Column(scale=3):
                words = gr.HTML(
                    views.notice("The translation will appear here."),
                    html_template='<div role="status">${value}</div>',
                    elem_id="translation",
                )
                picture = gr.HTML(elem_id="skeleton")
        ticket = gr.Textbox(visible=False)
        chooser.upload(None, chooser, [ticket, chooser], js=_HAND_IN)
        camera.stop_recording(None, camera, [ticket, camera], js=_HAND_IN)
        ticket.change(
            answer,
            [ticket, *options.values()],
            [words, picture],
            show_progress="hidden",
            trigger_mode="multiple",  # A ticket would expire while it waited for a long clip.
        )
    blocks: gr.Blocks = page
    return blocks


async def _stages(
    desk: Desk, reader: Reader, ticket: str, fields: dict[str, object]
) -> AsyncIterator[list[str]]:
    """The translation and the skeleton: first neither, then one, then both."""
    try:
        if ticket.startswith(REFUSED):
            raise SignloomError(ticket.removeprefix(REFUSED))
        upload = desk.claim(ticket)
    except SignloomError as error:
        yield [views.failure(error), ""]
        return

    def translate() -> tuple[Answer, str]:
        answer = reader.read(upload, Options.of_form(fields))
        return answer, views.translation(answer)

    # Both jobs are queued now, so that the upload is deleted even if the page is closed.
    translated = desk.queue(translate)
    drawn = desk.queue(lambda: views.skeleton(translated.result()[0]))
    drawn.add_done_callback(lambda _: desk.release(upload))
    yield [views.notice(f"Translating {upload.name}…"), ""]
    try:
        answer, words = await asyncio.wrap_future(translated)
    except (SignloomError, OSError) as error:
        yield [views.failure(error), ""]
        return
    yield [words, views.notice("Drawing the skeleton…") if answer.track else ""]
    try:
        yield [words, await asyncio.wrap_future(drawn)]
    except (SignloomError, OSError) as error:
        yield [words, views.notice(f"No skeleton. {error}")]
