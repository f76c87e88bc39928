//go:build unix

package home

import "syscall"

// detached keeps the terminal's Ctrl-C and hang-up from reaching the server.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
