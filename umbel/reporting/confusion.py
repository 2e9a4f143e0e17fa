"""A confusion matrix as a picture."""

from collections import Counter
from collections.abc import Sequence

from umbel.reporting.figures import clipped
from umbel.reporting.markup import Html, tag
from umbel.reporting.page import BAD, FAINT, GOOD, INK, LETTER, RULE, UPRIGHT_UP_TO, picture

MOST_CLASSES = 60
NAME_LENGTH = 22


def confusion_picture(cells: Sequence[Sequence[int]], classes: Sequence[str]) -> Html:
    """`cells` holds a true class, a predicted class and a count, for each pair that occurs."""
    totals: Counter[int] = Counter()
    for true, _, count in cells:
        totals[true] += count
    shown = sorted(sorted(range(len(classes)), key=lambda index: -totals[index])[:MOST_CLASSES])
    names = [clipped(classes[index], NAME_LENGTH) for index in shown]
    step, margin = max(22, 360 // len(shown)), 16 + LETTER * max(map(len, names))
    start = {index: margin + step * place for place, index in enumerate(shown)}
    side = step * len(shown)
    marks = [tag("rect", x=margin, y=margin, width=side, height=side, fill="none", stroke=RULE)]
    for index, name in zip(shown, names, strict=True):
        middle, tip = start[index] + step / 2 + 4, tag("title", classes[index])
        turned = f"translate({middle} {margin - 6}) rotate(-90)"
        marks += [
            tag("text", name, tip, x=margin - 6, y=middle, text_anchor="end"),
            tag("text", name, tip, x=middle - 4, y=margin - 6, text_anchor="middle")
            if len(name) <= UPRIGHT_UP_TO
            else tag("text", name, tip, transform=turned),
        ]
    for true, predicted, count in cells:
        if true in start and predicted in start:
            x, y, share = start[predicted], start[true], count / totals[true]
            look = {"fill": GOOD if true == predicted else BAD, "fill_opacity": 0.08 + 0.92 * share}
            place = {"x": x + step / 2, "y": y + step / 2 + 4, "text_anchor": "middle"}
            fit = min(12.0, 1.6 * step / len(str(count)))
            marks.append(
                tag(
                    "g",
                    tag("title", f"{count:,} of {classes[true]} labelled as {classes[predicted]}"),
                    tag("rect", x=x, y=y, width=step - 1, height=step - 1, **look),
                    tag("text", count, fill="white" if share > 0.6 else INK, font_size=fit, **place),
                )
            )
    if len(shown) < len(classes):
        note = f"The {len(shown)} largest of {len(classes)} classes."
        marks.append(tag("text", note, x=margin, y=margin + side + 16, fill=FAINT))
    return picture(margin + side + 2, margin + side + 22, "Confusion matrix", marks)
