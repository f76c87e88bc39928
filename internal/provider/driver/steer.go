package driver

import (
	"slices"
	"sync"

	"github.com/google/uuid"
)

// maxUnsettled bounds the messages that wait for the model. Any more stay in their channel.
const maxUnsettled = 64

// steerer passes messages into one launch's turn, and tells their senders what became of them.
type steerer struct {
	source <-chan Steering
	// offer hands a message to the adapter.
	offer func(id, text string)
	log   func(text string)

	mu        sync.Mutex
	listening bool
	// The first `added` of the pending messages are in the conversation or were passed over by the program, and the
	// model has replied since the first `settled`.
	pending        []pendingMessage
	added, settled int

	changed, ending, ended chan struct{}
}

type pendingMessage struct {
	Steering
	id    string
	added bool
}

func newSteerer(source <-chan Steering, offer func(id, text string), log func(text string)) *steerer {
	return &steerer{
		source: source, offer: offer, log: log,
		changed: make(chan struct{}, 1), ending: make(chan struct{}), ended: make(chan struct{}),
	}
}

// note reads a signal of the adapter. It does not wait for a sender's Done.
func (s *steerer) note(signal Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	listening, settled := s.listening, s.settled
	s.listening = (s.listening || signal.Listening) && !signal.Finished && !signal.Stop
	if i := slices.IndexFunc(s.pending, func(m pendingMessage) bool { return m.id == signal.Added }); i >= s.added {
		s.pending[i].added, s.added = true, i+1
	}
	if signal.Replying {
		for _, message := range s.pending[s.settled:s.added] {
			if message.added {
				s.log(message.Text)
			}
		}
		s.settled = s.added
	}
	if s.listening != listening || s.settled != settled {
		select {
		case s.changed <- struct{}{}:
		default:
		}
	}
}

// run works until end is called.
func (s *steerer) run() {
	defer close(s.ended)
	for {
		s.report()
		select {
		case <-s.changed:
		case <-s.ending:
			s.report()
			for _, message := range s.pending {
				message.done(false)
			}
			return
		case message, open := <-s.intake():
			if !open {
				s.source = nil
				continue
			}
			id := uuid.NewString()
			s.mu.Lock()
			s.pending = append(s.pending, pendingMessage{Steering: message, id: id})
			s.mu.Unlock()
			s.offer(id, message.Text)
		}
	}
}

// end gives up what the model has not got. The launch's output must have ended.
func (s *steerer) end() {
	close(s.ending)
	<-s.ended
}

// intake is nil while no message may be taken.
func (s *steerer) intake() <-chan Steering {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.listening || len(s.pending) >= maxUnsettled {
		return nil
	}
	return s.source
}

func (s *steerer) report() {
	s.mu.Lock()
	settled := s.pending[:s.settled]
	s.pending, s.added, s.settled = s.pending[s.settled:], s.added-s.settled, 0
	s.mu.Unlock()
	for _, message := range settled {
		message.done(message.added)
	}
}

func (s Steering) done(delivered bool) {
	if s.Done != nil {
		s.Done(delivered)
	}
}
