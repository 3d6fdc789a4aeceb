"""Small trees in the layouts of the public corpora. Their sentences are made up.

Each builder fills `root` and returns it. `frames(index)` gives the pictures of one clip, as
(height, width, 3) arrays; the default is a few grey ones, in which no signer can be found.
"""

import csv

import av
import h5py
import numpy as np
from PIL import Image

SPLITS = ("train", "train", "dev", "test")
"""The split of each clip, where the publisher has splits."""
GERMAN = ("morgen regnet es", "im süden null grad", "heute scheint die sonne", "schönen abend")
GREEK = ("γεια σας", "θέλω βοήθεια", "ευχαριστώ πολύ", "καλό βράδυ")
SPANISH = ("hola, ¿cómo están?", "mañana llueve", "muchas gracias", "adiós")
ENGLISH = ('"Stop," she said.', 'Cut a 2" strip.', "Now fold it.", "That is all.")


def grey_frames(index):
    return [np.full((48, 64, 3), 40 * index + step, np.uint8) for step in range(10)]


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def write_pictures(folder, name, pictures, first=0):
    folder.mkdir(parents=True)
    for number, picture in enumerate(pictures, first):
        Image.fromarray(picture).save(folder / name.format(number))


def write_video(path, pictures, fps=25):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=fps, options={"preset": "ultrafast"})
        stream.cctx.height, stream.cctx.width = pictures[0].shape[:2]
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())


def phoenix14t(root, frames=grey_frames):
    corpus = root / "PHOENIX-2014-T-release-v3" / "PHOENIX-2014-T"
    tables = {split: ["name|video|start|end|speaker|orth|translation"] for split in SPLITS}
    for index, (split, text) in enumerate(zip(SPLITS, GERMAN, strict=True)):
        name = f"01May_2010_Saturday_heute-{index}"
        tables[split].append(
            f"{name}|{name}/1/*.png|-1|-1|Signer0{index + 1}|{text.upper()}|{text}"
        )
        # Copies differ in whether they have the folder 1 that the tables name.
        folder = corpus / "features/fullFrame-210x260px" / split / name / ("1" if index else "")
        write_pictures(folder, "images{:04}.png", frames(index), first=1)
    for split, lines in {**tables, "train-complex-annotation": tables["train"]}.items():
        write_lines(corpus / f"annotations/manual/PHOENIX-2014-T.{split}.corpus.csv", lines)
    return root


def gsl(root, frames=grey_frames):
    tables, translations = {}, []
    for index, (split, text) in enumerate(zip(SPLITS, GREEK, strict=True)):
        name = f"police1_signer{min(index + 1, 3)}_rep{index + 1}_sentences/sentences0000"
        other = ("test", "val", "train", "train")[index]
        tables.setdefault(f"gsl_split_SI_{split}.csv", []).append(f"police1/{name}|{text.upper()}")
        tables.setdefault(f"GSL-SD-{other}.txt", []).append(f"{name}|{text.upper()}")
        translations.append(f"{name}|{text}|{text.upper()}")
        write_pictures(root / "GSL_continuous/police1" / name, "frame_{:04}.jpg", frames(index))
    for name, lines in {**tables, "annotations.csv": translations}.items():
        write_lines(root / name, lines)
    return root


def waving_keypoints(index):
    """(frames, 543 × 4) in LSA-T's order: body, face, right hand, left hand."""
    rng = np.random.default_rng(index)
    points = np.ones((30, 543, 4))
    points[..., :2] = rng.normal((960, 300), 30, (543, 2))
    sway = 80 * np.sin(np.arange(30) * (0.2 + 0.1 * index))[:, None] * (1, 0.5)
    for side, hand, body in ((1, slice(522, 543), 0), (-1, slice(501, 522), 1)):
        for point, (x, y) in {11: (160, 480), 13: (220, 700), 23: (110, 950)}.items():
            points[:, point + body, :2] = (960 + side * x, y)
        wrist = np.array((960 + side * 130, 560)) + sway
        points[:, 15 + body : 23 : 2, :2] = wrist[:, None]
        points[:, hand, :2] = wrist[:, None] + rng.normal(0, 20, (21, 2))
    return points.reshape(30, -1)


def lsat(root, keypoints=waving_keypoints):
    """In odd clips, signer_0 is a bystander for whom no points were found."""
    root.mkdir(parents=True, exist_ok=True)
    header = (
        "id,label,video,playlist,start,end,duration,splits,prev_delta,post_delta,"
        "signers_amount,infered_signer,infered_signer_confidence,movement_per_signer"
    )
    rows = [header.split(",")]
    with h5py.File(root / "keypoints.h5", "w") as file:
        for index, text in enumerate(SPANISH):
            video, points = f"noticias-{max(index, 1)}", keypoints(index).astype(np.float16)
            people = [np.full_like(points, np.nan), points] if index % 2 else [points]
            for number, person in enumerate(people):
                group = file.create_group(f"{video}_{index}.mp4/signer_{number}")
                group["keypoints"], group["boxes"] = person, np.zeros((len(person), 4), np.float16)
            inferred = ("signer_1", 0.9) if index % 2 else ("", 0.0)
            timing = (60.5, 61.5, 1.0, [(text, 60.5, 61.5)], 0.5, 0.5)
            rows.append(
                [f"{video}_{index}", text, video, "noticias", *timing, len(people), *inferred, []]
            )
    with (root / "meta.csv").open("w", encoding="utf-8", newline="") as table:
        csv.writer(table).writerows(rows)
    return root


def how2sign(root, frames=grey_frames):
    """The last row has only its ready-cut clip; the others have full videos with a lead-in."""
    header = "VIDEO_ID VIDEO_NAME SENTENCE_ID SENTENCE_NAME START_REALIGNED END_REALIGNED SENTENCE"
    tables = {}
    for index, (split, text) in enumerate(zip(SPLITS, ENGLISH, strict=True)):
        split, id_, pictures = split.replace("dev", "val"), f"-a1-b2_c3d{index}", frames(index)
        video, name = f"{id_}-{index + 1}-rgb_front", f"{id_}_0-{index + 1}-rgb_front"
        row = (id_, video, f"{id_}_0", name, "0.2", f"{0.2 + len(pictures) / 25:.2f}", text)
        tables.setdefault(split, ["\t".join(header.split())]).append("\t".join(row))
        write_video(root / f"sentence_level/{split}/rgb_front/raw_videos/{name}.mp4", pictures)
        if split != "test":
            full = root / f"video_level/{split}/rgb_front/raw_videos/{video}.mp4"
            write_video(full, [pictures[0]] * 5 + list(pictures))
    for split, lines in tables.items():
        folder = root / f"sentence_level/{split}/text/en/raw_text/re_aligned"
        write_lines(folder / f"how2sign_realigned_{split}.csv", lines)
    return root
