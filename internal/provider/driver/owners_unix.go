//go:build unix

package driver

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
)

// checkOwners returns an error if another user can change what path refers to, by way of the file, a
// directory above it, or a symbolic link on the way.
func checkOwners(path string) error {
	for {
		info, err := os.Lstat(path)
		if err != nil {
			return err
		}
		if err := checkEntry(path, info); err != nil {
			return err
		}
		parent := filepath.Dir(path)
		if parent == path {
			return nil
		}
		path = parent
	}
}

func checkEntry(path string, info fs.FileInfo) error {
	stat, mode := info.Sys().(*syscall.Stat_t), info.Mode()
	switch {
	case stat.Uid != 0 && int(stat.Uid) != os.Geteuid():
		return fmt.Errorf("another user can replace the program, because %s belongs to user %d: change its owner, or install the program elsewhere", path, stat.Uid)
	case mode&fs.ModeSymlink != 0:
		return checkLink(path)
	case mode.IsDir() && mode&fs.ModeSticky != 0:
		return nil // Only an entry's owner can replace it.
	case mode&0o002 != 0 || mode&0o020 != 0 && !trustedGroup(stat.Gid):
		return fmt.Errorf("other users can replace the program, because they can write to %s: run chmod go-w on it", path)
	}
	return nil
}

func checkLink(path string) error {
	target, err := os.Readlink(path)
	if err != nil {
		return err
	}
	if !filepath.IsAbs(target) {
		dir, err := filepath.EvalSymlinks(filepath.Dir(path))
		if err != nil {
			return err
		}
		target = filepath.Join(dir, target)
	}
	return checkOwners(target)
}

// trustedGroup reports whether a group is the administrators' or the user's private one.
func trustedGroup(gid uint32) bool {
	const macAdmin = 80
	if gid == 0 || runtime.GOOS == "darwin" && gid == macAdmin {
		return true
	}
	me, err := user.Current()
	if err != nil {
		return false
	}
	group, err := user.LookupGroupId(strconv.Itoa(int(gid)))
	return err == nil && group.Name == me.Username
}
