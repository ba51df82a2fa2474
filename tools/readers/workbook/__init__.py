"""The readers of workbooks. Each parses its format into sheets, which `layout` writes as text."""
