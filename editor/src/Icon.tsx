const PATHS = {
  play: "M5 3l9 5-9 5z",
  stop: "M4 4h8v8H4z",
  undo: "M6 3L3 6l3 3M3 6h6a4 4 0 010 8H7",
  redo: "M10 3l3 3-3 3M13 6H7a4 4 0 000 8h2",
  theme: "M13 9.500A5.500 5.500 0 116.500 3 4.500 4.500 0 0013 9.500z",
  close: "M4 4l8 8M12 4l-8 8",
  grow: "M9 3h4v4M7 13H3V9M13 3L9 7M3 13l4-4",
  eye: "M1.500 8S4 3.500 8 3.500 14.500 8 14.500 8 12 12.500 8 12.500 1.500 8 1.500 8zM8 6.500a1.500 1.500 0 100 3 1.500 1.500 0 000-3z",
  save: "M8 2v8M5 7l3 3 3-3M3 13h10",
  keys: "M2 4h12v8H2zM5 9.500h6M5 6.500h.1M8 6.500h.1M11 6.500h.1",
};

type Props = { icon: keyof typeof PATHS; label: string; onClick: () => void; disabled?: boolean };

export function Icon({ icon }: Pick<Props, "icon">) {
  return (
    <svg className="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[icon]} />
    </svg>
  );
}

export function IconButton({ icon, label, onClick, disabled }: Props) {
  return (
    <button
      type="button"
      className="bare nodrag"
      aria-label={label}
      title={label}
      onClick={onClick}
      disabled={disabled}
    >
      <Icon icon={icon} />
    </button>
  );
}
