"""The published values, and ours where a paper gives none. Importing this does not import numba."""

from typing import Literal, Self

from pydantic import Field, model_validator

from dynbg_batch.models.dtm.state import Sizes, location_bytes
from dynbg_batch.models.section import Section

MOST_TRAINING_FRAMES = 1000

MOST_ILK_FRAMES = 1000
"""ILK keeps every frame and compares each new one with them all."""


class PaperDTM(Section):
    variant: Literal["DT", "DTM1", "DTM3", "DTM1x", "DTM3x"] = Field(
        "DTM3", description="DT never adapts; the digit is K; x keeps approximate statistics"
    )
    stride: int = Field(1, ge=1, le=32, description="Pixels between the locations that have a model")
    threshold: float | None = Field(None, lt=0, description="T: a volume with a lower log-likelihood is foreground")
    update_threshold: float | None = Field(None, lt=0, description="The T of (49), if it is to differ")
    training_frames: int = Field(200, ge=1, le=MOST_TRAINING_FRAMES)
    training_clip: str | None = Field(None, description="A video of background only, to train on instead")
    patch: int = Field(7, ge=1, le=15, description="A volume's side in pixels; odd")
    frames: int = Field(5, ge=1, le=15, description="τ: a volume's length; odd")
    states: int = Field(10, ge=1, description="n")
    components: int | None = Field(None, ge=1, le=16, description="K, if not the variant's")
    rank: int | None = Field(None, ge=1, description="q of the approximate statistics, if not n")
    alpha: float = Field(0.16, gt=0, lt=1)
    beta: float = Field(0.08, gt=0, lt=1)
    sigma: float = Field(10, ge=0, le=1e6)
    noise_floor: float = Field(1, ge=0.01, le=1e6, description="The least r")

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.patch % 2 == 0 or self.frames % 2 == 0:
            raise ValueError("dtm.patch and dtm.frames must be odd, so that a volume has a centre")
        if self.rank and not self.variant.endswith("x"):
            raise ValueError("dtm.rank needs approximate statistics: set dtm.variant to DTM1x or DTM3x")
        if self.components and not self.adaptive:
            raise ValueError("dtm.components needs a dtm.variant that adapts, which DT does not")
        if not self.states <= (self.rank or self.states) <= self.patch**2:
            raise ValueError(f"dtm.states must be at most dtm.rank, and both at most a patch's {self.patch**2} pixels")
        if self.training_frames < self.frames:
            raise ValueError(f"dtm.training_frames must be at least a volume's {self.frames} frames")
        return self

    @property
    def adaptive(self) -> bool:
        return self.variant != "DT"

    @property
    def sizes(self) -> Sizes:
        rank = (self.rank or self.states) if self.variant.endswith("x") else self.patch**2
        components = self.components or (3 if "3" in self.variant else 1)
        return Sizes(self.patch**2, self.states, rank, self.frames, components)

    @property
    def least_log_likelihood(self) -> float:
        """T. A mixture's young components fit closely, so ordinary water is less likely under them."""
        return self.threshold or (-2000 if self.sizes.components > 1 else -1500)

    @property
    def snapshot_bytes(self) -> int:
        """Of one location."""
        m, n, _, _, components = self.sizes
        return 4 * components * ((n + 1) * m + 3 * n * n + n + 2)

    @property
    def reach(self) -> int:
        """How far from a pixel its score may look."""
        return self.stride // 2 + self.patch // 2

    @property
    def lookahead(self) -> int:
        return self.frames // 2 if self.training_clip else self.training_frames

    @property
    def lighter(self) -> str:
        """How to need less memory."""
        approximate = "" if self.variant.endswith("x") else ", or set dtm.variant to DTM3x"
        return f"raise dtm.stride (doubling it leaves a quarter) or scale{approximate}"

    @property
    def pixel_bytes(self) -> float:
        return location_bytes(self.sizes) / self.stride**2 + self.frames // 2


class PaperSILK(Section):
    variant: Literal["SILK", "ILK"] = "SILK"
    buffer: int = Field(20, ge=1, le=MOST_ILK_FRAMES, description="N")
    bandwidth: float = Field(35, ge=0.01, le=1e6, description="The Gaussian kernel's deviation, in 8-bit levels")
    damping: float = Field(0.01, ge=0, lt=1, description="τ")
    cutoff: float = Field(0.02, gt=0, le=1e6, description="C")
    threshold: float = Field(0.86, gt=0, lt=1, description="ε: a pixel with a greater loss is foreground")
    false_suppression: bool = Field(False, description="Let a neighbouring pixel's model explain a pixel")
    suppression_radius: int = Field(1, ge=1, le=8)
    training_frames: int = Field(50, ge=0, le=MOST_TRAINING_FRAMES // 2)
    training_clip: str | None = Field(None, description="A video of background only, to train on instead")

    @model_validator(mode="after")
    def _uses_its_clip(self) -> Self:
        if self.training_clip and not self.training_frames:
            raise ValueError("silk.training_clip needs silk.training_frames above 0")
        return self

    @property
    def reach(self) -> int:
        return self.suppression_radius if self.false_suppression else 0

    @property
    def lookahead(self) -> int:
        return 0 if self.training_clip else self.training_frames

    @property
    def pixel_bytes(self) -> float:
        supports = MOST_ILK_FRAMES + self.training_frames if self.variant == "ILK" else self.buffer
        return 7 * supports + 12

    @property
    def lighter(self) -> str:
        """How to need less memory."""
        return "raise scale, or " + ("set silk.variant to SILK" if self.variant == "ILK" else "lower silk.buffer")

    @property
    def snapshot_bytes(self) -> int:
        """Of one location."""
        return 7 * self.buffer + 12

    def too_long(self, frames: int) -> str | None:
        """Why this many frames cannot be taken, if they cannot."""
        if self.variant == "ILK" and frames > MOST_ILK_FRAMES:
            return (
                f"ILK keeps every frame, so it takes at most {MOST_ILK_FRAMES}, not {frames}: set silk.variant to SILK"
            )
        return None
