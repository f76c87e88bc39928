//go:build unix

package proc

import "syscall"

// Detached keeps the terminal's Ctrl-C and hang-up from reaching a process that is to outlive its caller.
func Detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
