"""What to tell a learner whose answer gave no result."""

import re

from ..drivers import Failure
from .exercise import Exercise

SENTENCES = {
    "missing": "No answer named {name} was found. Keep the name that the exercise gave it. {message}",
    "timeout": "Your answer did not finish in time. {message}",
    "crash": "Your answer stopped the interpreter, or used too much memory. {message}",
    "blank": "Not answered yet: replace the line that raises NotImplementedError with your code. "
    "If your code is there already, delete that line.",
    "raised": "Your answer raised {message}",
    "returned": "{message}",
    "builtin": "Your answer calls torch's own {message}. This exercise asks you to write the arithmetic.",
    "reference": "Your answer calls the course's reference, {message}. This exercise asks you to write it.",
}
TENSOR_METHODS = "sqrt|rsqrt|pow|square|abs|exp|unsqueeze|permute|contiguous|detach|clone|float|dim|numel"
# For errors whose own words hide the cause. Each sentence is true whatever raised the error.
ADVICE = {
    r"keyword argument '(dim|keepdim|unbiased|correction)'|ddof=int": (
        "NumPy says axis, keepdims and ddof where torch says dim, keepdim and correction."
    ),
    rf"must be Tensor, not numpy|ndarray' object has no attribute '({TENSOR_METHODS})'|view\(\) takes from": (
        "A NumPy array is not a tensor. Use NumPy's functions on it, such as np.sqrt(x) and x.reshape(...)."
    ),
    r"bitwise_xor|operand type\(s\) for \^": "In Python a power is written **, not ^.",
    r"'float' object cannot be interpreted as an int|ints,but got float": (
        "A size must be an int. Dividing with / gives a float, and // keeps an int."
    ),
    r"'(list|range)' object cannot be interpreted as an int": "NumPy takes several axes as a tuple.",
    r"'(float|numpy.\w+|Tensor)' object is not callable": (
        "A bracket after a value calls it. A product needs a *."
    ),
}


def told(exercise: Exercise, failure: Failure) -> tuple[str, ...]:
    """The failure, the line that it was in, and any advice."""
    sentence = SENTENCES[failure.kind].format(name=exercise.name, message=failure.message).strip()
    if failure.kind == "builtin" and exercise.driver == "networks.call":
        sentence = f"Your answer calls torch's own {failure.message}. Make that layer by calling norm."
    if "Can't call numpy() on Tensor" in failure.message:  # torch advises detach(), which loses the gradient
        sentence = "Your answer hands a tensor to NumPy. Use torch's functions, as torch.sqrt for np.sqrt."
    place = (
        [f"In your code, line {failure.line}: {failure.source}".removesuffix(": ")] if failure.line else []
    )
    return (
        sentence,
        *place,
        *(advice for error, advice in ADVICE.items() if re.search(error, failure.message)),
    )
