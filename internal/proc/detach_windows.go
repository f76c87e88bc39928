package proc

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// Detached keeps the console's Ctrl-C and closing from reaching a process that is to outlive its caller.
func Detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}
