package observer

import (
	"regexp"
	"strings"
)

var softirqLine = regexp.MustCompile(`\[(\d+)\] .* softirq_(raise|entry|exit): .*action=(\w+)`)

// softirqsByCPU follows a trace, to tell the network's own softirqs from those that a timer causes.
// Before Linux 6.19 a busy CPU runs the timers of idle ones, and one of TCP's may send a packet.
type softirqsByCPU map[string]*softirqState

type softirqState struct {
	running string
	// pending has the softirqs that wait to run, and whether only timers have raised them.
	pending map[string]bool
}

// follow takes the next line of a trace, and returns the softirq that begins in it.
func (s softirqsByCPU) follow(line string) (softirq Intruder, began bool) {
	match := softirqLine.FindStringSubmatch(line)
	if match == nil {
		return Intruder{}, false
	}
	cpu := match[1]
	event := match[2]
	name := match[3]
	if s[cpu] == nil {
		s[cpu] = &softirqState{pending: map[string]bool{}}
	}
	switch event {
	case "raise":
		s[cpu].raise(name)
	case "entry":
		return s[cpu].begin(name), true
	case "exit":
		s[cpu].running = ""
	}
	return Intruder{}, false
}

func (s *softirqState) raise(name string) {
	onlyTimers, raised := s.pending[name]
	s.pending[name] = s.running == "TIMER" && (onlyTimers || !raised)
}

func (s *softirqState) begin(name string) Intruder {
	onlyTimers := s.pending[name]
	delete(s.pending, name)
	s.running = name
	if strings.HasPrefix(name, "NET_") && !onlyTimers {
		return Intruder{Source: Receive, Name: name}
	}
	return Intruder{Source: Softirq, Name: name}
}
