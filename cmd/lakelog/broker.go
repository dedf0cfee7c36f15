package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"lakelog/broker"
	"lakelog/broker/auth"
	"lakelog/storage/commitlog"
)

func init() {
	var (
		dataDir, listen string
		flags           brokerFlags
		memory          memoryLimit
	)
	cmd := &cobra.Command{
		Use:   "broker",
		Short: "Serve the log over the Kafka protocol",
		Long: "Serve the log in DATA/broker as a Kafka cluster of one node. A write is acknowledged only once it is\n" +
			"synced to disk. Topics are created on first use, and by default nothing is deleted.",
		Example: "  lakelog broker\n" +
			"  lakelog broker --listen :9092 --advertise log.example.com --users users.yaml \\\n" +
			"    --tls-cert cert.pem --tls-key key.pem --retention 168h",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := memory.enforce(); err != nil {
				return err
			}
			paceCollector(25, 20<<20)
			running, err := flags.start(dataDir, listen)
			if err != nil {
				return err
			}
			<-cmd.Context().Done()
			return running.Close()
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:9092", "`address` to serve Kafka clients on")
	dataFlag(cmd, &dataDir)
	memory.add(cmd)
	flags.add(cmd)
	register(service(cmd))
}

// brokerFlags are the flags of a command that runs the broker, apart from --listen and --data.
type brokerFlags struct {
	config                       broker.Config
	certFile, keyFile, usersFile string
}

func (f *brokerFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.config.Advertise, "advertise", "", "`host[:port]` that Kafka clients are told to use (default: the address that each connected to)")
	flags.StringVar(&f.usersFile, "users", "", "YAML `file` of the users who may log in to the broker")
	flags.BoolVar(&f.config.AllowAnonymous, "allow-anonymous", false, "let a broker without --users listen beyond loopback")
	flags.StringVar(&f.certFile, "tls-cert", "", "PEM `file` with the broker's certificate chain; clients must then use TLS")
	flags.StringVar(&f.keyFile, "tls-key", "", "PEM `file` with the key of --tls-cert")
	flags.IntVar(&f.config.Partitions, "default-partitions", 1, "`number` of partitions of a topic that is created without one")
	flags.Var((*optionalDuration)(&f.config.Retention), "retention", "delete records older than this, unless their topic says otherwise (default: keep)")
	flags.Var((*byteSize)(&f.config.RetentionBytes), "retention-size", "delete a partition's oldest records beyond this size, unless its topic says otherwise; 0 keeps all")
}

// start opens the log in dataDir and serves it on listen until the broker is closed.
func (f *brokerFlags) start(dataDir, listen string) (*broker.Broker, error) {
	config, err := f.resolve(dataDir)
	if err != nil {
		return nil, err
	}
	running, err := broker.Open(config)
	if err != nil {
		return nil, err
	}
	if err := running.Listen(listen); err != nil {
		return nil, errors.Join(explainListen("--listen", err), running.Close())
	}
	monitor.WatchBroker(running)
	slog.Info("the broker is ready", "listen", running.Addr(), "dir", config.Dir)
	return running, nil
}

func (f *brokerFlags) resolve(dataDir string) (config broker.Config, err error) {
	config = f.config
	config.Dir = filepath.Join(dataDir, "broker")
	switch {
	case config.Partitions < 1 || config.Partitions > commitlog.MaxPartitions:
		return config, fmt.Errorf("--default-partitions takes a number from 1 to %d", commitlog.MaxPartitions)
	case (f.certFile == "") != (f.keyFile == ""):
		return config, errors.New("--tls-cert and --tls-key go together")
	case f.certFile != "":
		certificate, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
		if err != nil {
			return config, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		config.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	if f.usersFile != "" {
		if config.Users, err = readUsers(f.usersFile); err != nil {
			return config, fmt.Errorf("--users %s: %w", f.usersFile, err)
		}
	}
	return config, nil
}

func readUsers(path string) ([]auth.User, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	decoder := yaml.NewDecoder(file)
	decoder.KnownFields(true)
	var users []auth.User
	if err := decoder.Decode(&users); err != nil && !errors.Is(err, io.EOF) {
		// The decoder's own message may quote a password.
		return nil, fmt.Errorf("%s is not a YAML list of users with the keys name, password, read-only, topics and groups",
			cmp.Or(yamlLine.FindString(err.Error()), "it"))
	}
	if len(users) == 0 {
		return nil, errors.New("it lists no user")
	}
	for i := range users {
		password := []string{users[i].Password}
		if err := expandVariables(password); err != nil {
			return nil, err
		}
		users[i].Password = password[0]
	}
	return users, nil
}

var yamlLine = regexp.MustCompile(`line \d+`)
