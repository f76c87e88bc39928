package home

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/util/wait"

	"crewctl.dev/crewctl/internal/filestore/disk"
)

// Stop stops the server and waits until its process has gone. It is no error if
// none runs. Afterwards Revive returns ErrStopped, even if the server had crashed.
func (h Home) Stop(ctx context.Context) error {
	if !h.Exists() {
		return nil
	}
	// Without a turn, as in a read-only directory, the server can still be stopped.
	if release, err := h.takeTurn(ctx); err == nil {
		defer release()
	}
	return h.stop(ctx)
}

func (h Home) stop(ctx context.Context) error {
	locked, err := disk.Locked(h.StoreDir())
	if err == nil && locked {
		err = h.askToExit(ctx)
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			err = h.kill(ctx)
		}
	}
	if err == nil {
		err = h.MarkStopped()
	}
	if err != nil {
		return fmt.Errorf("stop the local server: %w", err)
	}
	return nil
}

func (h Home) askToExit(ctx context.Context) error {
	heard := false
	return h.awaitExit(ctx, func(ctx context.Context) {
		// A server that is still starting cannot hear yet.
		if !heard {
			_, err := h.ask(ctx, http.MethodPost, StopPath)
			heard = err == nil
		}
	})
}

// kill ends a server that does not exit when asked, if the process that
// announced itself is still that process.
func (h Home) kill(ctx context.Context) error {
	server, err := h.announcement()
	if err != nil || !server.Process.runsElsewhere() {
		return fmt.Errorf("a process that does not answer, and cannot be identified, holds the lock in %s", h.StoreDir())
	}
	if err := server.Process.kill(); err != nil {
		return err
	}
	return h.awaitExit(ctx, func(context.Context) {})
}

// awaitExit waits until the store is free and its server's process has gone,
// calling nudge while the store is held.
func (h Home) awaitExit(ctx context.Context, nudge func(context.Context)) error {
	return wait.PollUntilContextTimeout(ctx, pollInterval, stopTimeout, true, func(ctx context.Context) (bool, error) {
		locked, err := disk.Locked(h.StoreDir())
		if err != nil {
			return false, err
		}
		if locked {
			nudge(ctx)
			return false, nil
		}
		server, _ := h.announcement() // Without one, there is no process to wait for.
		return !server.Process.runsElsewhere(), nil
	})
}
