"""JSON: from bytes to documents, from documents to the values at paths, and from those to typed rows."""
