package main

import (
	"errors"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
)

// dataFlag adds --data. Each service keeps to a subfolder of its own.
func dataFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "data", "./lakelog-data", "local `folder` for state and scratch files")
}

// byteSize is a flag's value such as 50GB or 64MiB.
type byteSize int64

func (s *byteSize) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	if *s = byteSize(size); err != nil || *s < 0 {
		return errors.New("it takes a size such as 800MB, 64MiB or 2GB")
	}
	return nil
}

func (s *byteSize) String() string { return strings.ReplaceAll(humanize.Bytes(uint64(*s)), " ", "") }
func (s *byteSize) Type() string   { return "size" }
