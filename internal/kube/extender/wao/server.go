package wao

import (
	"errors"
	"time"

	"github.com/corral-nri/corral/internal/kube/extender/wao/source"
)

const longestBackoff = time.Minute

// A server is one host that serves models. Its sampler's lock guards it.
type server struct {
	queue   []*study
	workers int

	silence error // why it is left alone
	backoff time.Duration
	retry   time.Time // no call goes out before
}

// resting returns why the server is not to be called now, or nil.
func (s *server) resting(now time.Time) error {
	if now.Before(s.retry) {
		return s.silence
	}
	return nil
}

// record backs off only from silence: a prompt refusal may concern one model of many.
func (s *server) record(now time.Time, err error) {
	if !errors.Is(err, source.ErrNoAnswer) {
		s.backoff = 0
		s.retry = time.Time{}
		return
	}
	if !now.Before(s.retry) {
		s.silence = err
		s.backoff = min(2*s.backoff+time.Second, longestBackoff)
		s.retry = now.Add(s.backoff)
	}
}
