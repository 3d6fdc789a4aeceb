"""A bank of appearance prompts. Traits are drawn independently, so that none implies another."""

import numpy as np

NEGATIVE = "blurry, deformed, extra limbs, extra hands, nudity, text, watermark, cartoon"

_AGES = "a young adult", "a thirty-year-old", "a middle-aged", "a sixty-year-old", "an elderly"
_PEOPLE = "woman", "man", "person"
_BUILDS = "slight", "medium", "athletic", "broad", "heavy"
_SKINS = "very light", "light", "freckled", "olive", "light brown", "brown", "dark brown", "dark"
_HEADS = (
    *("short black hair", "long black hair", "tightly coiled hair", "braided hair", "locs"),
    *("curly red hair", "wavy brown hair", "straight blond hair", "cropped grey hair"),
    *("white hair", "a shaved head", "hair tied in a bun", "a headscarf"),
)
_COLOURS = "black", "white", "grey", "navy", "teal", "green", "maroon", "yellow", "purple", "beige"
_CLOTHES = "T-shirt", "shirt", "jumper", "blazer", "cardigan", "tunic", "hoodie", "striped top"


def draw_prompt(random: np.random.Generator) -> str:
    traits = _AGES, _PEOPLE, _BUILDS, _SKINS, _HEADS, _COLOURS, _CLOTHES
    age, person, build, skin, head, colour, clothes = (random.choice(each) for each in traits)
    return (
        f"a studio photograph, from the waist up, of {age} {person} of {build} build with {skin} "
        f"skin and {head}, wearing a {colour} {clothes}, facing the camera"
    )
