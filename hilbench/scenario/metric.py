"""`check.metric`: a function in a Python file of the user's."""

from typing import Annotated, Any

from pydantic import Field, model_validator

from hilbench.inputs.schema import HostPath, Schema


class UserMetric(Schema):
    """It is usually written `FILE:FUNCTION`."""

    file: HostPath
    function: Annotated[str, Field(pattern=r"^\w+$")]

    @model_validator(mode="before")
    @classmethod
    def _from_one_word(cls, written: Any) -> Any:
        if not isinstance(written, str):
            return written
        file, _, function = (part.strip() for part in written.rpartition(":"))
        if not (file and function.isidentifier()):
            raise ValueError(f"'{written}' is not a file and a function in it, such as score.py:recall")
        return {"file": file, "function": function}

    def __str__(self) -> str:
        return f"{self.file.name}:{self.function}"
