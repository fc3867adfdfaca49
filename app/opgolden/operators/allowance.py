"""What the `strict` standard allows an operator beyond a good float32 kernel's error."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Allowance:
    exact: bool = False  # the device must return the rounded golden itself; integer and bool outputs always must
    cancels: bool = False  # the formula subtracts, or is ill-conditioned, so tiny moves of an input move the result
    floor: float = 0.0  # an absolute error that always passes...
    floor_times: str | None = None  # ...times the magnitude of this input, for gradients
    rounded_steps: int = 0  # steps the device rounds to the tensors' own dtype; with a list input, per tensor
    with_attrs: "Allowance | None" = None  # applies instead once any attribute is off its default

    def __str__(self) -> str:
        parts = {
            "exact": self.exact,
            "cancels": self.cancels,
            f"absolute floor {self.floor:.3g}{f' x |{self.floor_times}|' if self.floor_times else ''}": self.floor,
            f"{self.rounded_steps} steps rounded to the dtype": self.rounded_steps,
        }
        usual = ", ".join(text for text, declared in parts.items() if declared) or "float32 accuracy"
        return f"{usual}; with an attribute off its default, {self.with_attrs}" if self.with_attrs else usual


FLOAT32_ACCURACY = Allowance()
EXACT = Allowance(exact=True)
CANCELS = Allowance(cancels=True)
