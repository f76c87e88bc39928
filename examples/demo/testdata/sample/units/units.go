// Package units converts sizes.
package units

// KiB returns the number of whole or started kibibytes in a size.
func KiB(bytes int64) int64 { return (bytes + 1023) / 1024 }
