//go:build unix && !linux

package proc

import "golang.org/x/sys/unix"

func sessionOf(pid int) int {
	session, _ := unix.Getsid(pid)
	return session
}
