package api

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakelog/broker/auth"
	"lakelog/broker/buffer"
	"lakelog/protocol/kafka"
)

// The largest requests. Any but Produce takes many times its size once decoded, so it gets less.
const (
	MaxProduceSize = 100 << 20
	maxRequestSize = 4 << 20
	maxLoginSize   = 16 << 10
)

// Endpoint is an address of the broker.
type Endpoint struct {
	Host string
	Port int32
}

// Peer describes a connection.
type Peer struct {
	Host    string   // The client's.
	Broker  Endpoint // Where this client is told to find the broker.
	Trusted bool     // It needs no login.
}

// Session is the state of one connection. Its methods are called one at a time.
type Session struct {
	*Service
	ctx      context.Context // Ends with the connection.
	peer     Peer
	clientID string
	// lastFetched is the bytes of records that the last Fetch found.
	lastFetched int

	user       *auth.User // Nil until the client has logged in.
	login      auth.Login // The login under way.
	bareTokens bool       // The login's messages come without request headers.

	// A handler leaves these for Handle.
	records *buffer.Buffer // The batches that the response points into.
	silent  bool           // Send no reply.
	fault   error          // Close the connection after the reply.
}

// Reply is an encoded response, to be sent once Durable is closed. Buffer is nil if there is none.
type Reply struct {
	*buffer.Buffer
	Durable <-chan struct{}
	service *Service
}

// Release is called when the reply has been sent, or never will be.
func (r Reply) Release() {
	r.service.unsent.Add(-int64(len(r.Bytes)))
	r.Buffer.Release()
}

// NewSession starts the session of a new connection.
func (s *Service) NewSession(ctx context.Context, peer Peer) *Session {
	session := &Session{Service: s, ctx: ctx, peer: peer}
	if s.Accounts == nil || peer.Trusted {
		session.user = auth.Unrestricted
	}
	return session
}

// LoggedIn reports whether the client has logged in, or does not have to.
func (s *Session) LoggedIn() bool { return s.user != nil }

// SizeLimit is the largest request of that kind that the client may send now.
func (s *Session) SizeLimit(key kmsg.Key) int64 {
	switch {
	case !s.LoggedIn():
		return maxLoginSize
	case key == kmsg.Produce:
		return MaxProduceSize
	}
	return maxRequestSize
}

// Handle answers one request, and keeps nothing that points into frame. After an error the
// connection must be closed, though there may be a last reply to send.
func (s *Session) Handle(frame []byte) (Reply, error) {
	if s.bareTokens {
		return s.bareToken(frame)
	}
	header, rest, err := kafka.ParseHeader(frame)
	if err != nil {
		return Reply{}, err
	}
	entry, known := table[header.Key]
	switch supported := known && header.Version >= entry.min && header.Version <= entry.max; {
	case !supported && header.Key == kmsg.ApiVersions:
		return s.encode(header, unsupportedAPIVersions()), nil
	case !supported:
		return Reply{}, fmt.Errorf("request %d (%s) is not served at version %d", header.Key, header.Key.Name(), header.Version)
	case !s.LoggedIn() && header.Key != kmsg.ApiVersions && header.Key != kmsg.SASLHandshake && header.Key != kmsg.SASLAuthenticate:
		return Reply{}, errors.New("the client has not logged in: give it a SASL user name and password")
	}
	request, err := kafka.ParseRequest(header, rest)
	if err != nil {
		return Reply{}, err
	}
	s.clientID, s.silent = header.ClientID, false
	response := request.ResponseKind()
	entry.handle(s, request, response)
	if s.silent {
		return Reply{}, s.fault
	}
	return s.encode(header, response), s.fault
}

func (s *Session) encode(header kafka.Header, response kmsg.Response) Reply {
	size := 0
	if s.records != nil {
		size = len(s.records.Bytes) + 4<<10
		defer s.releaseRecords()
	}
	out := buffer.Get(size)
	out.Bytes = kafka.AppendResponse(out.Bytes, header.CorrelationID, response)
	if header.Key == kmsg.Fetch {
		return s.reply(out, alreadyDurable)
	}
	return s.reply(out, s.log.Barrier())
}

func (s *Session) reply(out *buffer.Buffer, durable <-chan struct{}) Reply {
	s.unsent.Add(int64(len(out.Bytes)))
	return Reply{Buffer: out, Durable: durable, service: s.Service}
}

// alreadyDurable is for Fetch, which sees nothing that is not.
var alreadyDurable = func() <-chan struct{} {
	closed := make(chan struct{})
	close(closed)
	return closed
}()
