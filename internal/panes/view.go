package panes

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"crewctl.dev/crewctl/internal/proc"
)

// Pane is a worker's pane.
type Pane struct{ Worker, Title string }

// View is the panes around the overview, in whose process it lives.
type View struct {
	tmux     Tmux
	listener net.Listener
	// relay is the program of a worker's pane, which is given a socket and the worker's name.
	relay []string

	feedsMu sync.Mutex
	feeds   map[string]*feed

	overview string
	// placed has the id of each worker's pane. One that the user has closed stays here, and so stays closed.
	placed map[string]string
	// capacity is that of a window when the panes were placed.
	capacity int
	// shown has the title of each pane, and the name and the size of each window, as they were last set.
	shown map[string]string
}

// Start serves panes until ctx ends. It calls closed when a key in one of them asks to close the view.
func Start(ctx context.Context, tmux Tmux, relay []string, closed func()) (*View, error) {
	dir, err := os.MkdirTemp("", "crewctl-attach")
	if err != nil {
		return nil, err
	}
	socket := filepath.Join(dir, "s")
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	if err != nil {
		removeSocket(socket)
		return nil, err
	}
	v := &View{
		tmux: tmux, listener: listener, relay: relay, overview: proc.Getenv(tmux.Env, "TMUX_PANE"),
		feeds: map[string]*feed{}, placed: map[string]string{}, shown: map[string]string{},
	}
	go func() {
		for {
			pane, err := listener.Accept()
			if err != nil {
				return
			}
			go v.serve(ctx, pane, closed)
		}
	}()
	return v, nil
}

// Close removes the view's socket.
func (v *View) Close() {
	_ = v.listener.Close()
	removeSocket(v.listener.Addr().String())
}

func (v *View) serve(ctx context.Context, pane net.Conn, closed func()) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = pane.Close() })
	lines := bufio.NewScanner(pane)
	if !lines.Scan() {
		return
	}
	go v.feed(lines.Text()).copyTo(ctx, pane)
	if lines.Scan() {
		closed()
	}
}

func (v *View) feed(worker string) *feed {
	v.feedsMu.Lock()
	defer v.feedsMu.Unlock()
	if v.feeds[worker] == nil {
		v.feeds[worker] = newFeed()
	}
	return v.feeds[worker]
}

// Output is where to write the printable lines of a worker's pane.
func (v *View) Output(worker string) io.Writer { return v.feed(worker) }

// window is one of the view's windows. Any other in the session is the user's.
type window struct {
	id, size string
	panes    []string
}

// survey returns the view's windows, and the capacity of the one on show. tmux resizes the others only when they are.
func (v *View) survey(ctx context.Context) (windows []*window, fits int, err error) {
	listing, err := v.tmux.run(ctx, command{"list-panes", "-s", "-t", v.overview, "-F", "#{window_id} #{pane_id} #{window_width} #{window_height} #{window_active}"})
	if err != nil {
		return nil, 0, err
	}
	for line := range strings.Lines(listing) {
		var id, pane string
		var width, height int
		var active bool
		if _, err := fmt.Sscan(line, &id, &pane, &width, &height, &active); err != nil {
			return nil, 0, fmt.Errorf("tmux list-panes printed %q: %w", line, err)
		}
		if active {
			fits = capacity(width, height)
		}
		if v.nameOf(pane) == "" {
			continue
		}
		if len(windows) == 0 || windows[len(windows)-1].id != id {
			windows = append(windows, &window{id: id, size: fmt.Sprint(width, height)})
		}
		last := windows[len(windows)-1]
		last.panes = append(last.panes, pane)
	}
	return windows, fits, nil
}

// nameOf returns whose a pane is, or "" if it is not the view's.
func (v *View) nameOf(pane string) string {
	if pane == v.overview {
		return "team"
	}
	for worker, id := range v.placed {
		if id == pane {
			return worker
		}
	}
	return ""
}

// Arrange gives each worker a pane, and removes the others. A pane stays where it is until windows hold another
// number of them. After an error, which a resize may cause, the next call carries on.
func (v *View) Arrange(ctx context.Context, title string, panes []Pane) error {
	windows, fits, err := v.survey(ctx)
	if err != nil {
		return err
	}
	removed := false
	for worker, id := range v.placed {
		if fits != v.capacity || !slices.ContainsFunc(panes, func(p Pane) bool { return p.Worker == worker }) {
			_, _ = v.tmux.run(ctx, command{"kill-pane", "-t", id}) // The user may have closed it.
			delete(v.placed, worker)
			removed = true
		}
	}
	if v.capacity = fits; removed {
		clear(v.shown)
		return v.Arrange(ctx, title, panes)
	}
	for _, pane := range panes {
		if v.placed[pane.Worker] == "" {
			if windows, err = v.place(ctx, windows, pane); err != nil {
				return err
			}
		}
	}
	return v.label(ctx, windows, title, panes)
}

// place opens a pane in the first window that has room, or in a new one.
func (v *View) place(ctx context.Context, windows []*window, pane Pane) ([]*window, error) {
	program := slices.Concat(command{"-d", "-P", "-F", "#{window_id} #{pane_id}", "--"}, v.relay, command{v.listener.Addr().String(), pane.Worker})
	i := slices.IndexFunc(windows, func(w *window) bool { return len(w.panes) < v.capacity })
	var commands []command
	if i >= 0 {
		w := windows[i]
		commands = []command{append(command{"split-window", "-t", w.panes[len(w.panes)-1]}, program...), tile(w)}
	} else {
		commands = []command{append(command{"new-window", "-a", "-t", windows[len(windows)-1].id}, program...)}
	}
	made, err := v.tmux.run(ctx, commands...)
	windowID, paneID, _ := strings.Cut(made, " ")
	if v.placed[pane.Worker] = paneID; err != nil {
		return nil, err
	}
	if i < 0 {
		i, windows = len(windows), append(windows, &window{id: windowID})
		_, err = v.tmux.run(ctx, windowOptions(windowID)...)
	}
	windows[i].panes = append(windows[i].panes, paneID)
	return windows, err
}

func tile(w *window) command { return command{"select-layout", "-t", w.id, "tiled"} }

// label sets the titles, names and layouts that have changed, a window at a time: tmux bounds a command line.
func (v *View) label(ctx context.Context, windows []*window, title string, panes []Pane) error {
	titles := map[string]string{v.overview: title}
	for _, pane := range panes {
		titles[v.placed[pane.Worker]] = pane.Title
	}
	for _, w := range windows {
		var commands []command
		update := func(key, value string, c command) {
			if v.shown[key] != value {
				v.shown[key], commands = value, append(commands, c)
			}
		}
		var names []string
		for _, pane := range w.panes {
			names = append(names, v.nameOf(pane))
			update(pane, titles[pane], command{"select-pane", "-t", pane, "-T", literal(titles[pane])})
		}
		update(w.id, windowName(names), command{"rename-window", "-t", w.id, "--", literal(windowName(names))})
		update(w.id+" size", w.size, tile(w))
		if len(commands) == 0 {
			continue
		}
		if _, err := v.tmux.run(ctx, commands...); err != nil {
			clear(v.shown)
			return err
		}
	}
	return nil
}
