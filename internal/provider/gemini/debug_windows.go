package gemini

import "io"

// debugLog is off, as a file would hold secrets. Gemini CLI's retries then run their full course.
type debugLog struct{ path string }

func newDebugLog(string) (debugLog, error) { return debugLog{}, nil }

func (debugLog) drain(io.Writer) {}

func (debugLog) close() {}
