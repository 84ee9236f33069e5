"""Change a file's hierarchy, and keep everything else in it."""

from knowgraft.formats.editing.editor import Editor

__all__ = ["Editor"]
