//! Commands to a TPM, and its answers.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use tpm2_protocol::basic::TpmHandle;
use tpm2_protocol::constant::TPM_MAX_COMMAND_SIZE;
use tpm2_protocol::data::{TpmRc, TpmRcBase, TpmSt, TpmaSession, TpmsAuthCommand};
use tpm2_protocol::frame::{TpmFrame, TpmResponse, TpmUnmarshalBody, tpm_marshal_command};
use tpm2_protocol::{TpmError, TpmMarshal, TpmResult, TpmWriter};

use crate::Error;

/// `TPM_RS_PW`: the session that authorises with a password, here always the empty one.
pub(super) const PASSWORD: TpmHandle = TpmHandle::new(0x4000_0009);

/// A software TPM serves one client at a time, and would keep a second waiting for ever.
const SOCKET_TIMEOUT: Duration = Duration::from_secs(60);

/// How long to wait, each time, for a TPM that asks to be tried again.
const PAUSES_IN_MILLIS: [u64; 6] = [0, 10, 50, 200, 1000, 4000];

pub(super) struct Link(File);

impl Link {
    pub(super) fn open(path: &Path) -> Result<Self, Error> {
        let open = || match fs::metadata(path)?.file_type() {
            kind if kind.is_char_device() => File::options().read(true).write(true).open(path),
            kind if kind.is_socket() => {
                let socket = UnixStream::connect(path)?;
                socket.set_read_timeout(Some(SOCKET_TIMEOUT))?;
                Ok(OwnedFd::from(socket).into())
            }
            _ => Err(io::Error::other("it is neither a device nor a socket")),
        };
        open()
            .map(Self)
            .map_err(|it| Error::Tpm(format!("at {} cannot be opened: {it}", path.display())))
    }

    pub(super) fn call<R: TpmUnmarshalBody>(
        &mut self,
        command: &impl TpmFrame,
        sessions: &[TpmHandle],
    ) -> Result<R, Error> {
        self.ask(command, sessions)?.map_err(|code| refusal(command, code))
    }

    pub(super) fn call_if_handle_exists<R: TpmUnmarshalBody>(
        &mut self,
        command: &impl TpmFrame,
    ) -> Result<Option<R>, Error> {
        match self.ask(command, &[])? {
            Ok(answer) => Ok(Some(answer)),
            Err(code) if code.base() == TpmRcBase::Handle => Ok(None),
            Err(code) => Err(refusal(command, code)),
        }
    }

    fn ask<R: TpmUnmarshalBody>(
        &mut self,
        command: &impl TpmFrame,
        sessions: &[TpmHandle],
    ) -> Result<Result<R, TpmRc>, Error> {
        let tag = if sessions.is_empty() { TpmSt::NoSessions } else { TpmSt::Sessions };
        let sessions = Vec::from_iter(sessions.iter().map(|&session_handle| TpmsAuthCommand {
            session_handle,
            session_attributes: TpmaSession::CONTINUE_SESSION,
            ..Default::default()
        }));
        let request = write(|writer| tpm_marshal_command(command, tag, &sessions, writer))?;
        let unreadable =
            |error| Error::Tpm(format!("gives an unreadable answer to {}: {error}", command.cc()));
        for pause in PAUSES_IN_MILLIS {
            sleep(Duration::from_millis(pause));
            let bytes = self
                .exchange(&request)
                .map_err(|it| Error::Tpm(format!("does not answer: {it}")))?;
            let answer = TpmResponse::cast(&bytes).map_err(unreadable)?;
            let code = answer.rc().map_err(unreadable)?;
            match code.base() {
                TpmRcBase::Success => return answer.unmarshal().map(Ok).map_err(unreadable),
                TpmRcBase::Retry | TpmRcBase::Yielded | TpmRcBase::Testing => {}
                _ => return Ok(Err(code)),
            }
        }
        Err(Error::Tpm(format!("stays too busy for {}", command.cc())))
    }

    /// A device wants the command in one write, and may drop what one read leaves of the answer.
    fn exchange(&mut self, request: &[u8]) -> io::Result<Vec<u8>> {
        self.0.write_all(request)?;
        let mut answer = vec![0; TPM_MAX_COMMAND_SIZE];
        let mut filled = 0;
        loop {
            match self.0.read(&mut answer[filled..])? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                more => filled += more,
            }
            // The header is a tag of two bytes, and then the answer's whole size.
            if let [_, _, a, b, c, d, ..] = answer[..filled]
                && filled >= u32::from_be_bytes([a, b, c, d]) as usize
            {
                answer.truncate(filled);
                return Ok(answer);
            }
        }
    }
}

fn refusal(command: &impl TpmFrame, code: TpmRc) -> Error {
    Error::Tpm(format!("refuses {}: {code} ({:#x})", command.cc(), code.value()))
}

fn write(fill: impl FnOnce(&mut TpmWriter<'_>) -> TpmResult<()>) -> Result<Vec<u8>, Error> {
    let mut buffer = [0; TPM_MAX_COMMAND_SIZE];
    let mut writer = TpmWriter::new(&mut buffer);
    fill(&mut writer).map_err(|error| Error::Tpm(format!("cannot take this data: {error}")))?;
    Ok(writer.as_bytes().to_vec())
}

pub(super) fn to_bytes(value: &impl TpmMarshal) -> Result<Vec<u8>, Error> {
    write(|writer| value.marshal(writer))
}

/// Puts bytes into one of the TPM's bounded buffers.
pub(super) fn fit<T>(part: &'static str, bytes: &[u8]) -> Result<T, Error>
where
    T: for<'a> TryFrom<&'a [u8], Error = TpmError>,
{
    T::try_from(bytes).map_err(|_| Error::malformed(part, "is too long for a TPM"))
}
